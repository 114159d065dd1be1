"""The command line: each module adds its commands and prints their results."""
