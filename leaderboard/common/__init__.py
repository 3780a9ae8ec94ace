"""What every other room uses: errors, settings and wording."""
