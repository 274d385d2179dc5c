"""The backend that has an OpenAI-compatible server do the generating."""
