"""Checks that can refuse a request: its host, origin and API key, its size, and the length of the queue."""
