"""An index folder: its model, its store of items, and the generations made from them."""
