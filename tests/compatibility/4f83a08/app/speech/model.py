NAME = "speech"
