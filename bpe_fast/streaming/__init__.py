"""Work through a corpus of any size, a block at a time and in threads, whatever the model.

`texts` turns the input into bytes, and `blocks` divides those among threads. `counting` finds the
distinct pieces for training, and `encoding` turns text into ids. Both look each piece up in a
`piece_table`, so that the work for a piece is done only once. For encoding, each of the `workers`
keeps a `piece_cache`, and asks the model's `piece_encoder` for the ids of new pieces.
"""
