"""Make a dual encoder from pairs of images and reports, and measure it."""
