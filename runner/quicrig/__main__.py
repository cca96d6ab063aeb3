from quicrig.cli import main

main()
