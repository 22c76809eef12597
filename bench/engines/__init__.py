"""The parts of beside_engines.py."""
