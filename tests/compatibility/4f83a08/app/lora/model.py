NAME = "lora"
