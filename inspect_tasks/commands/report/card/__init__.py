"""What goes on a model card: `report --format card`."""
