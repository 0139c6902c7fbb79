"""A room in which people play from their own phones. Start at room.py."""
