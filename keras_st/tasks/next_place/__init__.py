"""Where does this person go next?"""
