import { useMutation } from "@tanstack/react-query";
import { invalidate } from "@/data/rpc";
import { toast } from "@/kit/toast";

/** A change that may take several calls. What it returns is shown as a toast. */
export function useChange(change: () => Promise<string | undefined>) {
  return useMutation({
    mutationFn: change,
    onSuccess: (said) => said && toast.success(said),
    // One that failed part of the way has changed something too.
    onSettled: () => void invalidate(),
    gcTime: 0,
  });
}
