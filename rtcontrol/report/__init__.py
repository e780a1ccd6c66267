"""`rtcontrol report`: from run folders to one HTML page."""
