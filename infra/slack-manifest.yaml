# Paste this into "Create New App > From a manifest" at https://api.slack.com/apps.
# For HTTP mode, set socket_mode_enabled to false and fill in the three URLs.
display_information:
  name: dbabot
  description: Runs DBA procedures with approval, live progress and an audit trail
features:
  bot_user:
    display_name: dbabot
    always_online: true
  app_home:
    home_tab_enabled: true
    # Where exports of the audit trail arrive.
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
  slash_commands:
    - command: /dba
      description: Run a DBA procedure
      usage_hint: switchover orders to=db2
      should_escape: true
      # url: https://dbabot.example.com/slack/events
oauth_config:
  scopes:
    bot:
      - commands
      - chat:write
      # Lists that are too long for a card, and exports of the audit trail.
      - files:write
      # Full names for the audit trail, and time zones for at=.
      - users:read
      # Roles that are given to user groups.
      - usergroups:read
      # Optional: finding a card again when Slack's answer to posting it was lost.
      - channels:history
      - groups:history
settings:
  socket_mode_enabled: true
  event_subscriptions:
    bot_events:
      - app_home_opened
    # request_url: https://dbabot.example.com/slack/events
  interactivity:
    is_enabled: true
    # request_url: https://dbabot.example.com/slack/events
