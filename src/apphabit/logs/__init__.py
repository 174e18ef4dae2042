"""The launch table: reading, cleaning, places, contexts and the simulator."""
