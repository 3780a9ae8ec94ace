"""Score vectors, as people, spreadsheets and programs write them."""
