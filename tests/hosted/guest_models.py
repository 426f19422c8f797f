from pydantic import BaseModel, Field, field_validator


class Move(BaseModel):
    by: int = Field(ge=1, le=3)
    word: str = ""

    @field_validator("word")
    @classmethod
    def polite(cls, word):
        if word == "rude":
            raise ValueError("be polite")
        return word


class Sight(BaseModel):
    task: str
    seed: int | None = None


class Result(BaseModel):
    observation: Sight
    reward: float
    done: bool
    feedback: str
    episode_id: str
