"""What leaves the desk with a driver: tracks, pictures, a printed sheet, lines for the radio."""
