from skysieve_client.command import main

main()
