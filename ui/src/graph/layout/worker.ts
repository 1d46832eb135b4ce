import { layOut, type Problem } from "./layout";

addEventListener("message", ({ data }: MessageEvent<Problem>) => postMessage(layOut(data)));
