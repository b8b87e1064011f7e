"""How long will this route take, leaving now?"""
