"""The hand log: read it, write it, replay it to decisions and label them."""
