"""What a growing store needs: finding the records that conflict, repeat each other or are out of use."""
