"""Where depth frames come from: folders and bags."""
