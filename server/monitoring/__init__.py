"""What is measured about each request, and how it reaches the log and Prometheus."""
