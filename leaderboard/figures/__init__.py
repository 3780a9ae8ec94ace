"""Plotly figures. Scores are shown in percent."""
