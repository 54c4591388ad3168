"""The write path, by the rules of docs/recording.md. In the order in which a list passes through it:

items        reads the list, and gives each message a digest
recorder     opens the transaction, reads the token, and saves the turn; if that fails, `outage` keeps a trail in it
choice       picks the one earlier list to compare it with, of those that `earlier` loads
pairing      says which messages both lists hold, with `lineup`, a diff, and its `costs`
comparison   says what became of the others: hidden, deleted or abandoned
sending      says in what form the model got each message
writer       stores what is new, and with `changes` tells a shortened message from a replaced one
view         works out what is hidden, and where the record has gaps
"""
