"""What kind of app this is."""
