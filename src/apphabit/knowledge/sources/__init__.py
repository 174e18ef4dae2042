"""Web services that describe an app. Nothing here touches the network until `fetch` is called."""
