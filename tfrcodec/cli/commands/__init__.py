"""One module for each command. It defines a click `command`, and is imported only when needed."""
