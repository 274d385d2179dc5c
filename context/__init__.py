"""Chooses what else of a workspace the model should see. It runs beside the editor."""
