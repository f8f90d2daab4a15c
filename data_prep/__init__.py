"""Write or import functions, run them, filter them and build examples."""
