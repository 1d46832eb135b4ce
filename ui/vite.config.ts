import { fileURLToPath } from "node:url";
import react from "@vitejs/plugin-react";
import { defineConfig } from "vitest/config";

export default defineConfig({
  base: "/static/app/",
  plugins: [react()],
  resolve: { alias: { "@": fileURLToPath(new URL("src", import.meta.url)) } },
  build: {
    outDir: "../services/tradewind_services/api/web/built",
    emptyOutDir: true,
    assetsDir: "",
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    // One sheet, so the order of rules does not depend on the order in which pages were opened.
    cssCodeSplit: false,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 700,
  },
  test: {
    include: ["src/**/*.test.ts"],
    setupFiles: ["src/seed.ts"],
    isolate: false,
    testTimeout: 60_000,
  },
});
