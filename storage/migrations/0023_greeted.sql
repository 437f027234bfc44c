-- The bot now greets a server up to a month after joining it. Those that it was in before must not get that post.
UPDATE servers SET greeted = 1;
