"""Engines in other processes, which Ray Serve places, routes to and replaces. Ray is imported only when used."""
