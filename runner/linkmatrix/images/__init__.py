"""What an image is made of and what it holds, whichever engine runs it."""
