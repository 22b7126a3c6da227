"""The `bulletmovers` command: demo scenes, ride tests and pictures."""
