"""Save, restore and export a model."""
