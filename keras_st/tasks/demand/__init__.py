"""How many trips per region in the next steps?"""
