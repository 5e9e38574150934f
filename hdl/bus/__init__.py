"""What surrounds a core: AXI ports and registers, the model loader, the converter and the serial line."""
