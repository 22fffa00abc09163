"""The console's stylesheets."""
