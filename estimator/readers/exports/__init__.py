"""What tinyboard itself wrote, read back."""
