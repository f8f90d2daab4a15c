"""Put messages and replies into a model's own chat template, for training and for asking."""
