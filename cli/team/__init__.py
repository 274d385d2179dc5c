"""Turns the settings into what guards a server that others can reach: its keys, its hosts and its certificate."""
