from bazaar_pb2 import BUY, HOLD, Board


async def market(session):
    """Ana and Bo trade by turns, until the trial is cut short."""

    def show(send, tick):
        send(
            [
                ("ana", Board(notice=f"day {tick}\nstalls \x1b[2Jopen")),
                ("bo", Board(notice="psst")),
            ],
            acting=["bo" if tick % 2 else "ana"],
            info={"ana": {"purse": 7}},
            choices={"ana": {"move": [HOLD, BUY]}},
        )

    show(session.start, 0)
    async for event in session.all_events():
        if event.actions:
            if order := event.actions[0].action:
                session.add_reward(order.amount, 1.0, ["ana"])
                session.send_message(Board(notice="receipt"), ["ana"])
            show(session.produce_observations, session.get_tick_id() + 1)
