"""The appliance classes: PLAID's, which are the paper's, and those that the shipped model adds."""

APPLIANCES = (
    "Air Conditioner",
    "Compact Fluorescent Lamp",
    "Fan",
    "Fridge",
    "Hairdryer",
    "Heater",
    "Incandescent Light Bulb",
    "Laptop",
    "Microwave",
    "Vacuum",
    "Washing Machine",
)
ELECTRIC_VEHICLE = "Electric Vehicle"
CLASSES = (*APPLIANCES, ELECTRIC_VEHICLE)
OTHER = "other"  # the label of a device that fits none of them
