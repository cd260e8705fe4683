"""Read what earlier releases wrote. Only `storage` imports this."""
