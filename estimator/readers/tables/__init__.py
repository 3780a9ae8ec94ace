"""Tables of item scores and score vectors, as people, spreadsheets and programs write them."""
