"""Recording, inside the process that runs PyTorch. Nothing here imports torch until it is used."""
