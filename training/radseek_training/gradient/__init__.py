"""Train towers by gradients. Each technique is a module here, and a recipe switches it on."""
