"""The tabs. Each builds its components, and says what they show for a link."""
