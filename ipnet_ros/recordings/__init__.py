"""Image folders and bags in; tables, bags and video out."""
