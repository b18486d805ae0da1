from tfrec_cli.cli.main import main

main(prog_name="tfrec")
