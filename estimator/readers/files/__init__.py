"""From paths to streams of bytes and JSON values: folders, archives, encodings and limits."""
