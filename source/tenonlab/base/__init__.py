"""What every layer needs: errors, names, schemas, files and kernel launches."""
