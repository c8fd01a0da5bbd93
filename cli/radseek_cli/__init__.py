"""The `radseek` command."""
